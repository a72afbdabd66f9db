def page_count(total, size):
    if size < 1:
        raise ValueError("size must be at least 1")
    return max(1, (total + size - 1) // size)


def page(items, number, size):
    if not 1 <= number <= page_count(len(items), size):
        raise IndexError(f"there is no page {number}")
    return items[(number - 1) * size : number * size]
