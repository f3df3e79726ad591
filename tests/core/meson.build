programs += {'core/task': {'on': both}}
