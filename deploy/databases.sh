#!/bin/sh
# Gives each service a role, and a database that no other role can open. PostgreSQL's image runs it once.
set -eu
for name in gateway orders policy billing supervisor; do
    psql --quiet --username postgres --set ON_ERROR_STOP=1 --set name="$name" \
        --set variable="$(echo "$name" | tr a-z A-Z)_DATABASE_SECRET" <<'SQL'
\getenv password :variable
CREATE ROLE :"name" LOGIN PASSWORD :'password';
CREATE DATABASE :"name" OWNER :"name";
REVOKE CONNECT ON DATABASE :"name" FROM PUBLIC;
SQL
done
