"""Arrays of expressions, and the scalar Pyomo expressions that are made from them."""
