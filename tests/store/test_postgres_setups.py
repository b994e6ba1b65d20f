"""Servers as administrators and hosting services set them up, and the URLs that they hand out."""

import traceback
import uuid

import psycopg
import pytest

from rover_agent import RoverError
from tests.fakes import LEFT, open_memory, picture
from tests.postgres import PASSWORD, run_sql


@pytest.fixture
def url(postgres):
    """An empty database, as its superuser."""
    return postgres.new_url()


@pytest.fixture
def role(url):
    """It may log in, and nothing else."""
    name = f"r{uuid.uuid4().hex}"
    run_sql(url, f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    return name


def as_role(url, role):
    return url.replace("//rover:", f"//{role}:")


def assert_works(url):
    with open_memory(url) as memory:
        added = memory.remember(picture(cup=LEFT)).added
    with open_memory(url) as memory:
        assert [hit.source for hit in memory.find("cup")] == added
        assert memory.forget(added) == added


def refusal(url):
    """The error's message, and those of its causes."""
    with pytest.raises(RoverError) as caught:
        open_memory(url)
    return "".join(traceback.format_exception(caught.value, limit=0))


def test_a_role_needs_only_to_own_the_schema(url, role):
    run_sql(url, f"CREATE EXTENSION vector; CREATE SCHEMA rover AUTHORIZATION {role}")
    assert_works(as_role(url, role))


@pytest.mark.parametrize("schema", ["extensions", "addons", '"Add-ons, v2"', "rover"])
def test_pgvector_may_be_in_any_schema(url, schema):
    run_sql(url, f"CREATE SCHEMA {schema}; CREATE EXTENSION vector SCHEMA {schema}")
    run_sql(url, "DROP SCHEMA public")
    assert_works(url)


def test_pgvector_may_move_while_a_memory_is_open(url):
    with open_memory(url) as memory:
        memory.remember(picture(cup=LEFT))
        run_sql(url, "CREATE SCHEMA addons; ALTER EXTENSION vector SET SCHEMA addons")
        assert memory.find("cup")


@pytest.mark.parametrize(
    ("setup", "remedy"),
    [
        ("CREATE SCHEMA rover AUTHORIZATION {role}", "CREATE EXTENSION vector"),
        ("CREATE EXTENSION vector", "CREATE SCHEMA rover AUTHORIZATION"),
        (
            "CREATE EXTENSION vector; CREATE SCHEMA rover; GRANT ALL ON SCHEMA public TO {role}",
            "owner of the schema rover",
        ),
        (
            "CREATE SCHEMA rover AUTHORIZATION {role}; CREATE SCHEMA addons;"
            " CREATE EXTENSION vector SCHEMA addons",
            "grant USAGE",
        ),
    ],
)
def test_a_missing_right_is_named_and_nothing_is_created(url, role, setup, remedy):
    run_sql(url, setup.format(role=role))
    assert remedy in refusal(as_role(url, role))
    assert run_sql(url, f"SELECT tablename FROM pg_tables WHERE tableowner = '{role}'") == []


@pytest.mark.parametrize(
    "query",
    [
        "pgbouncer=true",
        "schema=public&pgbouncer=true&connection_limit=1&pool_timeout=0&connect_timeout=15",
        "socket_timeout=5&statement_cache_size=0&sslaccept=accept_invalid_certs",
        "sslmode=prefer&supa=base-pooler.x",
        "workaround=supabase-pooler.vercel",
        "prepared_statement_cache_size=0&ssl=prefer",
        "prepareThreshold=0&ssl=false&",
        "serverVersion=16&charset=utf8",
        "options=-c%20statement_timeout=60000",
        "application_name=rover@lab",
    ],
)
def test_other_clients_urls_work(url, query):
    assert_works(f"{url}?{query}")


def test_libpqs_own_parameters_reach_the_server(url):
    with open_memory(f"{url}?pgbouncer=true&application_name=a+b@lab%201"):
        assert ("a+b@lab 1",) in run_sql(url, "SELECT application_name FROM pg_stat_activity")


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://127.0.0.1:{port}/{database}?user={role}@lab&password=p@ss#1",
        "postgresql://127.0.0.1:{port}?user={role}@lab&password=p@ss#1&dbname={database}",
        "postgres://{role}%40lab:p%40ss#1@127.0.0.1:{port}/{database}?application_name=a@b",
        "postgresql+asyncpg://{role}%40lab:p%40ss%231@/{database}?host=127.0.0.1&port={port}",
    ],
)
def test_a_user_and_a_password_may_hold_an_at_sign(postgres, url, form):
    role = f"r{uuid.uuid4().hex}"
    run_sql(url, f"""CREATE ROLE "{role}@lab" SUPERUSER LOGIN PASSWORD 'p@ss#1'""")
    database = psycopg.conninfo.conninfo_to_dict(url)["dbname"]
    assert_works(form.format(port=postgres.port, database=database, role=role))


@pytest.mark.parametrize(
    "query", ["ssl=true", "ssl=require", "sslmode=no-verify", "sslaccept=strict&sslmode=prefer"]
)
def test_a_demand_for_tls_is_never_dropped(url, query):
    assert "server does not support SSL" in refusal(f"{url}?pgbouncer=true&{query}")


def test_a_misspelt_parameter_is_named(url):
    message = refusal(f"{url}?sslmod=require")
    assert "'sslmod'" in message
    assert PASSWORD not in message


def test_another_schema_is_not_passed_over_in_silence(url, caplog):
    assert_works(f"{url}?schema=shop")
    assert "a memory is in the schema rover" in caplog.text


@pytest.mark.parametrize(
    "password",
    [
        "first?second",
        "first?second=third",
        "1234?second=third",
        "1234/first?second=third",
        "first@second?third",
        "first@second/third?fourth=1",
        "first?application_name=second",
        "first%ffsecond",
    ],
)
def test_no_part_of_an_unencoded_password_is_shown(url, password):
    message = refusal(url.replace(PASSWORD, password))
    assert "percent-encoded" in message
    assert not any(part in message for part in ("1234", "first", "second", "third", "fourth"))


@pytest.mark.parametrize("password", ["first@second", "first&second", "first&second=third"])
def test_no_part_of_a_password_in_the_query_is_shown(url, password):
    message = refusal(f"{url}?password={password}")
    assert not any(part in message for part in ("first", "second", "third"))
