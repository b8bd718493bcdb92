"""One declared function a method, in a module or package for each family. `registry` imports every module here."""
