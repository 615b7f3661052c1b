// m14.8
data {
  array[10] int tools;
  vector[10] population;
  matrix[10, 10] distance;
}
parameters {
  real<lower=0> a, b, g, etasq, rhosq;
  vector[10] log_tools;
}
model {
  [a, b, g] ~ exponential(1);
  etasq ~ exponential(2);
  rhosq ~ exponential(0.5);
  log_tools ~ multi_normal(log(a / g) + b * log(population),
                           add_diag(etasq * exp(-rhosq * square(distance)), 0.01));
  tools ~ poisson_log(log_tools);
}
