//! Finds the commit that broke a compiler.
