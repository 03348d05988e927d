"""The only code that touches TensorRT and PyCUDA.

It runs in a child process under whichever Python owns TensorRT, so it keeps to Python 3.6, the standard library and
numpy, and imports nothing from the rest of Enginesmith.
"""
