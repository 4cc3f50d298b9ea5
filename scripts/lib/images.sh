# shellcheck shell=bash
# Builds and caches agent images, on the engine at DOCKER_HOST.

DOCKERFILE=$REPO/config/image/Dockerfile
NODE_IMAGE=${CREEL_NODE_IMAGE:-$(sed -n 's/^ARG BASE_IMAGE=//p' "$DOCKERFILE")}
BASE_IMAGE=creel-node-base:24
IMAGE_CACHE=$CREEL_CACHE/images/$(cat "$DOCKERFILE" "$REPO/scripts/base-image" | sha256sum | cut -c1-12)

image_id() { docker image inspect --format '{{.Id}}' "$1" 2>/dev/null; }
is_cached() { [[ -f $IMAGE_CACHE/$1.id ]]; }

# The id is written last, so an interrupted save does not count.
save_image() {
  mkdir -p "$IMAGE_CACHE"
  docker save "$1" >"$IMAGE_CACHE/$1.tar"
  image_id "$1" >"$IMAGE_CACHE/$1.id"
}

load_image() {
  [[ $(image_id "$1") == "$(<"$IMAGE_CACHE/$1.id")" ]] && return
  say "Loading $1"
  docker load --quiet <"$IMAGE_CACHE/$1.tar" >/dev/null
}

provide_base_image() {
  if is_cached "$BASE_IMAGE"; then
    load_image "$BASE_IMAGE"
    return
  fi
  if docker pull --quiet "$NODE_IMAGE" >/dev/null; then
    docker tag "$NODE_IMAGE" "$BASE_IMAGE"
  else
    say "No registry serves $NODE_IMAGE: making a base image from packages"
    "$REPO/scripts/base-image" "$BASE_IMAGE"
  fi
  save_image "$BASE_IMAGE"
}

# provide_agent_image NAME:VERSION
provide_agent_image() {
  if is_cached "$1"; then
    load_image "$1"
    return
  fi
  provide_base_image
  say "Building $1 (a minute or two, once)"
  # The host's network, because our engines give their bridges no way out.
  DOCKER_BUILDKIT=0 docker build --quiet --force-rm --network host --tag "$1" \
    --build-arg "BASE_IMAGE=$BASE_IMAGE" --build-arg "OPENCLAW_VERSION=${1#*:}" \
    - <"$DOCKERFILE" >/dev/null
  save_image "$1"
}
