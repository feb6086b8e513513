"""The engines. Each turns a description into the same draws under the same names."""
