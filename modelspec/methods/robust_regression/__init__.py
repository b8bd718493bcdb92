"""Regressions that resist outliers."""
