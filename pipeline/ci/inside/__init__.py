"""Programs that run in the sandbox, on Python 3.7 or later. Each has `main(request, answer)` and stands alone."""
