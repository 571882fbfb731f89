"""Made-up logins, as each CLI stores its own."""

import base64
import json
import time

LATER = int(time.time()) + 86400


def jwt(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.signature"


def claude_login(expiry=LATER, **plan):
    tokens = {"accessToken": "access-token", "refreshToken": "REFRESH", "expiresAt": expiry * 1000}
    return json.dumps({"claudeAiOauth": tokens | {"scopes": ["user:inference", "user:profile"]} | plan})


def codex_login(expiry=LATER, plan=None):
    claims = {"https://api.openai.com/auth": {"chatgpt_plan_type": plan}} if plan else {}
    tokens = {"id_token": jwt(**claims), "access_token": jwt(exp=expiry), "refresh_token": "REFRESH", "account_id": "a"}
    return json.dumps({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"})
