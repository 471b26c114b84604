#!/bin/sh
# Written by: trunkline deploy compose deploy/trunkline.yaml --replicas 2 --dockerfile Dockerfile --name trunkline
# Checksum, by which it notices a hand edit: c603a9604fe6f4a3
# Adds to .env a new credential for each service and database role. It keeps any that exist.
set -eu
cd "$(dirname "$0")/.."
umask 077
touch .env
chmod 600 .env
[ -z "$(tail -c 1 .env)" ] || echo >> .env
for name in \
    POSTGRES_SECRET \
    GATEWAY_DATABASE_SECRET \
    GATEWAY_SEALING_KEY \
    ORDERS_SECRET \
    POLICY_SECRET \
    BILLING_SECRET \
    SUPERVISOR_SECRET \
    ORDERS_DATABASE_SECRET \
    POLICY_DATABASE_SECRET \
    BILLING_DATABASE_SECRET \
    SUPERVISOR_DATABASE_SECRET
do
    grep -Eq "^(export )?$name *=" .env || echo "$name=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')" >> .env
done
