# python -m alexnet_tf.train DATA --config paper
# The paper reports 40.7% top-1 error on ILSVRC-2012, with ten crops. That run has not been repeated here.
# The defaults are the paper's, so this preset changes nothing.
{}
