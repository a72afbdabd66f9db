def split(cents, people):
    if people < 1:
        raise ValueError("somebody has to pay")
    return [round(cents / people)] * people
