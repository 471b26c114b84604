#!/bin/sh
# Written by: trunkline deploy compose deploy/trunkline.yaml --replicas 2 --dockerfile Dockerfile --name trunkline
# Checksum, by which it notices a hand edit: 669890dd311f5aad
# Gives each service a role, and a database that no other role can open. It keeps any that exist.
set -eu

provide() {
    psql --quiet --username postgres --set ON_ERROR_STOP=1 --set name="$1" --set variable="$2" <<'SQL'
\getenv password :variable
SELECT format('CREATE ROLE %I', :'name') WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = :'name') \gexec
ALTER ROLE :"name" LOGIN PASSWORD :'password';
SELECT format('CREATE DATABASE %1$I OWNER %1$I', :'name') WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'name') \gexec
REVOKE CONNECT ON DATABASE :"name" FROM PUBLIC;
SQL
}

provide gateway GATEWAY_DATABASE_SECRET
provide orders ORDERS_DATABASE_SECRET
provide policy POLICY_DATABASE_SECRET
provide billing BILLING_DATABASE_SECRET
provide supervisor SUPERVISOR_DATABASE_SECRET
