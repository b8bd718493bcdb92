"""What an analysis hands to the renderers: unrounded tables, notes and figures."""
