"""Google's Vertex AI, which several CLIs can use."""

_WIDER_THAN_A_REGION = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}


def vertex_address(location: str) -> str:
    return f"https://{_WIDER_THAN_A_REGION.get(location, f'{location}-aiplatform')}.googleapis.com"
