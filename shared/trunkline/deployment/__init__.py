"""Writing the files that run a fleet in containers, with Compose or on Kubernetes."""
