def split(cents, people):
    if people < 1:
        raise ValueError("somebody has to pay")
    share, extra = divmod(abs(cents), people)
    sign = -1 if cents < 0 else 1
    return [sign * (share + (place < extra)) for place in range(people)]
