#!/usr/bin/env bash
# Trains a shipped model again: recipes/rebuild.sh hoarseness|covid-cough|symptoms|separator CORPORA [OPTION...]
# docs/densenet.md describes the CORPORA folder.
set -euo pipefail
what=$1 corpora=$(realpath "$2")
shift 2
cd "$(dirname "$0")/.."
manifests=("$corpora"/{svd,pvqd,coughs}/manifest.csv)

# The rooms and noises left out here are those that benchmarks/accuracy.py tests on.
hoarseness=(
  --everyday "$corpora/everyday/manifest.csv" --encoder openai/whisper-tiny
  --rooms "$corpora/rooms/phone_[!m]*" --rooms "$corpora/rooms/binaural_[!m]*"
  --background "$corpora/noise/*-1-[123]*" --background "$corpora/music"
  --name hoarseness --detects hoarseness --notes recipes/hoarseness.md
  --caveat "Not a diagnosis. Its hoarse voices came from clinics, and it was never tested on COVID-19 speech."
)

case $what in
  hoarseness)
    epivox train densenet "${manifests[@]}" --out epivox/model/shipped/hoarseness "${hoarseness[@]}" \
      --set grade_column=grade --set specificity=0.95 --set min_sensitivity=0.81 "$@" ;;
  hoarseness-without-pvqd) # for the benchmark, which tests it on PVQD; give --out
    epivox train densenet "$corpora"/{svd,coughs}/manifest.csv "${hoarseness[@]}" "$@" ;;
  covid-cough)
    epivox train densenet "${manifests[@]}" --task cough --set channel=telephone \
      --experimental --set preprocessing.usable.min_snr_db=35 \
      --out epivox/model/shipped/covid-cough \
      --background "$corpora/noise/[!p]*.opus" --background "$corpora/music" \
      --name covid-cough --detects "coughs like those of COVID-19 patients" --notes recipes/covid-cough.md \
      --caveat "Not a diagnosis. A weak signal from one call centre's coughs, whose negatives were not tested." "$@" ;;
  symptoms)
    epivox train symptoms "$corpora/coswara/combined_data.csv" --out epivox/model/shipped/symptoms \
      --column label=covid_status --column person=id --column sore_throat=st --column short_of_breath=bd \
      --cohort positive=positive_asymp+positive_mild+positive_moderate \
      --cohort healthy=healthy+no_resp_illness_exposed+resp_illness_not_identified \
      --name symptoms --detects "illness like COVID-19" --notes recipes/symptoms.md \
      --caveat "Not a diagnosis. It scores self-reported symptoms, which influenza and colds cause too." "$@" ;;
  separator) # the noises left out here are those that benchmarks/separator.py tests on
    epivox train unet "${manifests[@]}" --out epivox/model/densenet/separator.onnx \
      --background "$corpora/noise/[bdr]*-1-[123]*" --background "$corpora/noise/[cfh]*-1-[123]*" \
      --background "$corpora/music/[Ks][eo]*.ogg" "$@" ;;
  *) echo "unknown model: $what" >&2; exit 2 ;;
esac
# These corpora are public, and the provenance ships, so everyone may read it.
chmod a+r epivox/model/shipped/*.provenance.json
