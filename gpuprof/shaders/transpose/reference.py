def transpose(x):
    return x.T
