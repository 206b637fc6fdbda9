def find_browser():
    return None
