"""The only package with SQL: tables, migrations, a module for each group of tables, and indexes."""
