# The defaults are the paper's, so this preset changes nothing.
{}
