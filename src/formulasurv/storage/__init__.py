"""Fits as netCDF files, with no pickle."""
