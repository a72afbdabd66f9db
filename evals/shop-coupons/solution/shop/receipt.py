from shop import pricing


def money(cents):
    return f"{cents // 100}.{cents % 100:02}"


def receipt(cart):
    coupon = [f"Coupon {cart.coupon}: -{money(cart.discount())}"] if cart.coupon else []
    return [
        f"Subtotal: {money(cart.subtotal())}",
        *coupon,
        f"Tax: {money(pricing.tax(cart))}",
        f"Shipping: {money(pricing.shipping(cart))}",
        f"Total: {money(pricing.total(cart))}",
    ]
