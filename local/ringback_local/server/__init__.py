"""The processes and threads of `serve` and `worker`: gunicorn, the couriers and the worker."""
