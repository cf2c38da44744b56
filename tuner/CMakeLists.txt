tilewright_add_layer(tuner tilewright_cache tilewright_core)
tilewright_embed(tilewright_tuner check/gather.kernel check/inspect.kernel timing/delay.kernel)
