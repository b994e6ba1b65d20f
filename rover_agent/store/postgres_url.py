"""A postgresql:// URL, as hosts and other frameworks write it, read into libpq's parameters."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from rover_agent.errors import RoverError

_log = logging.getLogger(__name__)

# These tune another client's own pool, statement cache or driver. libpq would refuse them.
_FOR_OTHER_CLIENTS = {
    # Prisma
    "connection_limit",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "pgbouncer",
    "pool_timeout",
    "socket_timeout",
    "statement_cache_size",
    # Supabase and Vercel
    "supa",
    "workaround",
    # node-postgres and Postgres.js
    "prepare",
    "uselibpqcompat",
    # asyncpg, psycopg and JDBC
    "prepare_threshold",
    "prepared_statement_cache_size",
    "prepareThreshold",
    # pgx
    "default_query_exec_mode",
    "pool_max_conn_idle_time",
    "pool_max_conn_lifetime",
    "pool_max_conns",
    "pool_min_conns",
    "statement_cache_capacity",
    # Rails and Doctrine
    "charset",
    "encoding",
    "pool",
    "prepared_statements",
    "reconnect",
    "serverVersion",
}
# These say where another application keeps its tables.
_SCHEMA_PARAMETERS = {"currentSchema", "schema", "search_path"}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
# Other clients' words for libpq's `sslmode`. Dropping them would weaken the connection.
_AS_SSL_MODE = {
    **{f"ssl={mode}": mode for mode in _SSL_MODES},
    "ssl=true": "require",
    "ssl=1": "require",
    "ssl=false": "disable",
    "ssl=0": "disable",
    "sslmode=no-verify": "require",
}
_PRISMA_SSL_CHOICES = ("sslaccept=strict", "sslaccept=accept_invalid_certs")
_MALFORMED = (
    "The PostgreSQL URL is malformed. Write postgresql://user:password@host:port/database, "
    "with characters such as @ / ? & % in the password percent-encoded."
)


@dataclass(frozen=True)
class ServerUrl:
    """`parameters` are the keyword arguments of `psycopg.connect`."""

    parameters: dict[str, str] = field(repr=False)

    @property
    def location(self) -> str:
        """For messages, so without a password."""
        address = self.parameters.get("host", "")
        if port := self.parameters.get("port"):
            address += f":{port}"
        return f"postgresql://{address}/{self.parameters.get('dbname', '')}"

    def without_passwords(self, text: str) -> str:
        for name in ("password", "sslpassword"):
            if password := self.parameters.get(name):
                text = text.replace(password, "***").replace(unquote(password), "***")
        return text


def parse_url(url: str) -> ServerUrl:
    """Raises a RoverError that quotes nothing which could be part of a password."""
    address, _, query = url.strip().partition("://")[2].partition("?")
    authority, _, database = address.partition("/")
    # With a bare @ or / in the password, part of it would be taken for the host, and reported.
    if authority.count("@") > 1 or "@" in database:
        raise RoverError(_MALFORMED)
    parameters = _read_by_libpq(f"postgresql://{address}?{_libpq_query(query)}")
    if parameters is None or not re.fullmatch(r"[\d,]*", parameters.get("port", "")):
        raise RoverError(_MALFORMED)
    return ServerUrl(parameters)


def _libpq_query(query: str) -> str:
    # After a bare ? or & in a password, the rest of the password looks like parameters.
    may_hold_password = "@" in query or "password=" in query
    pairs = [pair for pair in query.split("&") if pair]
    kept: list[str] = []
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise RoverError(_MALFORMED)
        if name in _FOR_OTHER_CLIENTS or pair in _PRISMA_SSL_CHOICES:
            continue
        if name in _SCHEMA_PARAMETERS:
            if value not in ("public", "rover"):
                _log.warning("The URL's `%s` is not used: a memory is in the schema rover.", name)
        elif pair in _AS_SSL_MODE:
            # First, so that an `sslmode` in libpq's own words wins.
            kept.insert(0, f"sslmode={_AS_SSL_MODE[pair]}")
        elif unquote(name) in _libpq_names():
            # libpq would take a bare @ for the end of the user's name.
            kept.append(f"{name}={quote(value, safe='%')}")
        else:
            raise _unknown_parameter(None if may_hold_password else name)
    if "sslaccept=strict" in pairs:
        kept.append("sslmode=verify-full")
    return "&".join(kept)


def _libpq_names() -> set[str]:
    names = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    # libpq still reads this older spelling, but does not list it.
    return names | {"requiressl"}


def _unknown_parameter(name: str | None) -> RoverError:
    which = "a parameter" if name is None else f"the parameter {name!r}"
    return RoverError(
        f"The PostgreSQL URL has {which} that PostgreSQL's client library does not know. Correct "
        "or remove it. Characters such as @ / ? & % in the password must be percent-encoded."
    )


def _read_by_libpq(url: str) -> dict[str, str] | None:
    """None if it is refused. libpq's own message quotes the URL."""
    with suppress(psycopg.Error, UnicodeError):
        return {name: str(value) for name, value in conninfo_to_dict(url).items()}
    return None
