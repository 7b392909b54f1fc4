"""Every public call and its closest peer, as functions from a table name to a callable."""
