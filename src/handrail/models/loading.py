"""The lock under which the heavy libraries load."""

import threading

# Their modules import each other in cycles, so two threads that enter at different points can see half of one.
LOADING = threading.RLock()
