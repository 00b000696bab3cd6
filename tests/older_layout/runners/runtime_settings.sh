#!/usr/bin/env bash
# Pool-wide pins. The workflow sources this before it exports a row's additional-settings.

case "${RUNNER_NAME%%_*}" in
    lab) export SRT_SLURM_REF=v2.51.1 ;;
esac
