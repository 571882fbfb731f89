# An image with all five agents and the tools that Skills commonly call:
#
#     docker build -t skilled-agents contrib/docker
#     skilled run --sandbox docker --image skilled-agents --baseline
#
# To pin an agent, add an option such as --build-arg CLAUDE_CODE=VERSION.
ARG BASE=node:22-bookworm-slim
FROM $BASE

RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates curl git jq procps python3 python3-pip python3-venv python-is-python3 ripgrep unzip \
    && rm -rf /var/lib/apt/lists/*

ARG CLAUDE_CODE=latest
ARG CODEX=latest
ARG COPILOT=latest
ARG GEMINI=latest
ARG QWEN_CODE=latest
RUN npm install --global "@anthropic-ai/claude-code@$CLAUDE_CODE" "@openai/codex@$CODEX" \
        "@github/copilot@$COPILOT" "@google/gemini-cli@$GEMINI" "@qwen-code/qwen-code@$QWEN_CODE" \
        --allow-scripts=@anthropic-ai/claude-code \
    && npm cache clean --force \
    && for agent in claude codex copilot gemini qwen; do HOME=/tmp/first $agent --version || exit; done \
    && rm -rf /tmp/first

# The container is thrown away, so pip may install beside the system's own packages.
ENV LANG=C.UTF-8 PIP_BREAK_SYSTEM_PACKAGES=1
