def check_backend(name):
    raise NotImplementedError
