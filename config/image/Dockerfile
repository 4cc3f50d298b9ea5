# An OpenClaw release on Node.js. creel supplies the command, the user and /root,
# so there is no entrypoint and no state here.
ARG BASE_IMAGE=node:24-bookworm-slim
FROM ${BASE_IMAGE}

# Agents run without root and cannot add the everyday tools themselves.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git procps \
 && rm -rf /var/lib/apt/lists/*

ARG OPENCLAW_VERSION
# Only OpenClaw's own install script is needed.
RUN npm install --global --prefix /usr/local --no-audit --no-fund --allow-scripts=openclaw \
      "openclaw@${OPENCLAW_VERSION:?set the OPENCLAW_VERSION build argument}" \
 && openclaw --version \
 && rm -rf /root/.npm /root/.openclaw /tmp/*

LABEL org.opencontainers.image.version=${OPENCLAW_VERSION}
ENV NODE_ENV=production
