FREE_SHIPPING_FROM = 5000


def tax(cart):
    return cart.subtotal() * 20 // 100


def shipping(cart):
    return 0 if not cart.items or cart.subtotal() >= FREE_SHIPPING_FROM else 400


def total(cart):
    return cart.subtotal() + tax(cart) + shipping(cart)
