"""rltool's Python side. It holds the tensors; every decision is made in Go.

Imports point down this list:

    serve                   answers rltool's requests
    sample, learn, export   generate tokens, update the weights, and write other formats; none imports another
    model                   finds and loads a model
    user                    runs a user's code, and imports only `parent`
    parent, protocol, pulse, startup

No __init__.py imports anything, so a small program starts without PyTorch, and in an environment that lacks it.
"""
