def extent(x):
    return [x.min(), x.max()]
