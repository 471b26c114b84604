# The retail fleet, in which what the router cannot place goes to the supervisor and its model.
extends: retail
routing:
  fallback: supervisor.assist
