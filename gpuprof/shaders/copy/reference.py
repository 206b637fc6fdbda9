def copy(x):
    return x
