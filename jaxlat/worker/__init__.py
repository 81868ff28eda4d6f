"""Code that runs beside the user's JAX.

It needs only the standard library and JAX, on Python 3.10 or later, because it also runs in users' own
interpreters. Modules that are loaded before the user's file do not import JAX: that file must be the first.
"""
