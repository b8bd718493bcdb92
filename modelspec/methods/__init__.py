"""One module a family, one declared function a method. Every module here is found and imported by `registry`."""
