"""Plug-in estimates of the ID algorithm's formulas, for what no state gives by the g-formula."""
