from shop import pricing


def money(cents):
    return f"{cents // 100}.{cents % 100:02}"


def receipt(cart):
    return [
        f"Subtotal: {money(cart.subtotal())}",
        f"Tax: {money(pricing.tax(cart))}",
        f"Shipping: {money(pricing.shipping(cart))}",
        f"Total: {money(pricing.total(cart))}",
    ]
