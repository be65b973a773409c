# Any nn.Module: model._target_=my_file.MyModel +model.argument=value
_target_: ???
