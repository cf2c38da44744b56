tilewright_add_test(tuner tilewright_ops)
tilewright_embed(test_tuner doubling.kernel)
