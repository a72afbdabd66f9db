# The tasks hold deliberate faults, and their tests run only inside a task's own repository.
collect_ignore_glob = ["*"]
