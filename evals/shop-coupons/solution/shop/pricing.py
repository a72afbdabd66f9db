FREE_SHIPPING_FROM = 5000


def net(cart):
    return cart.subtotal() - cart.discount()


def tax(cart):
    return net(cart) * 20 // 100


def shipping(cart):
    return 0 if not cart.items or net(cart) >= FREE_SHIPPING_FROM else 400


def total(cart):
    return net(cart) + tax(cart) + shipping(cart)
