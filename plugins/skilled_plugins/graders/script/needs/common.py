"""Well-known libraries and programs, for where a name could as well be that of something the agent was to write."""

_PYTHON = """
    PIL aiohttp anthropic attr bandit black boto3 bs4 click coverage cryptography cv2 dateutil defusedxml django docx
    dotenv fastapi fitz flake8 flask frontmatter httpx hypothesis isort jinja2 jsonschema lxml markdown matplotlib mypy
    networkx nltk numpy openai openpyxl pandas pdfplumber pip playwright polars pptx psycopg2 pyarrow pydantic pyflakes
    pylint pypdf PyPDF2 pytest pytz reportlab requests rich ruamel ruff scipy selenium sklearn sqlalchemy sympy toml
    tomli tomllib torch xlrd xmltodict yaml
"""
_PROGRAMS = """
    awk bash bc cargo cmake curl diff docker ffmpeg ffprobe file g++ gcc gh git go java javac jq make node npm npx
    pandoc pdftotext perl php pip pip3 pytest python python3 rg ruby shellcheck sqlite3 unzip uv wget xmllint yq zip
"""
WELL_KNOWN = {"python": frozenset(_PYTHON.split()), "program": frozenset(_PROGRAMS.split()), "node": frozenset[str]()}
