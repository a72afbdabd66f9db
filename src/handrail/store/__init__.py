"""Tables, migrations, the event log and enqueueing."""
