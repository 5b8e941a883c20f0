#!/usr/bin/env bash
# Gets the programs that the tests start. What cannot be had here is left out, and its tests say so.
set -u
cd "$(dirname "$0")/.."

missing=()
need() { command -v "$1" >/dev/null || missing+=("$2"); }
need redis-server redis-server
need chromium chromium
need firefox-esr firefox-esr
need espeak-ng espeak-ng
need docker-compose docker-compose
need git git
need ffmpeg ffmpeg
need sox sox
need pulseaudio pulseaudio
need pactl pulseaudio-utils
for library in libportaudio2 libasound2-plugins; do
  dpkg -s "$library" >/dev/null 2>&1 || missing+=("$library")
done
need java default-jre-headless
[ -d .tools/kafka ] || need mvn maven

if [ ${#missing[@]} -gt 0 ]; then
  apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  [ "$(id -u)" -eq 0 ] || apt=(sudo -n "${apt[@]}")
  echo "Installing ${missing[*]}"
  "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
    echo "Could not install: ${missing[*]}" >&2
fi

if [ ! -d .tools/kafka ] && command -v mvn >/dev/null; then
  echo "Fetching Apache Kafka"
  mvn --quiet --batch-mode --file tests/support/kafka-pom.xml dependency:copy-dependencies \
    -DoutputDirectory="$PWD/.tools/kafka.partial" && mv .tools/kafka.partial .tools/kafka
fi
