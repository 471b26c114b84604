# The deployment's fleet file, which is yours to edit. Set `public_url` and `identity` here.
extends: retail
