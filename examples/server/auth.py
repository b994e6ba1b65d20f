"""Bearer tokens from ROVER_TOKENS, as "user:token,user:token". Put your own sign-in here."""

import os
import secrets
from typing import Any

from langgraph_sdk import Auth

TOKENS = dict(pair.split(":", 1) for pair in os.environ["ROVER_TOKENS"].split(","))
auth = Auth()


@auth.authenticate
async def authenticate(authorization: str | None) -> str:
    for user, token in TOKENS.items():
        if secrets.compare_digest((authorization or "").encode(), f"Bearer {token}".encode()):
            return user
    raise Auth.exceptions.HTTPException(status_code=401, detail="Unknown token.")


@auth.on.threads
async def own_threads_only(ctx: Auth.types.AuthContext, value: Any) -> dict[str, str]:
    owner = {"owner": ctx.user.identity}
    value.setdefault("metadata", {}).update(owner)
    return owner
