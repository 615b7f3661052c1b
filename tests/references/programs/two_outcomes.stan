// Two regressions whose normal errors are correlated.
functions {
  #include priors.stanfunctions
}
data {
  int N;
  array[2] vector[N] y, x;
  array[6] int code;
  vector[6] a, b, lowest, highest;
  real lkj;
}
parameters {
  vector<lower=lowest, upper=highest>[6] theta;  // Two intercepts, two slopes and two sds.
  real<lower=-1, upper=1> rho;
}
model {
  vector[N] first = y[1] - theta[1] - theta[3] * x[1];
  vector[N] second = y[2] - theta[2] - theta[4] * x[2];
  first ~ normal(0, theta[5]);
  second ~ normal(rho * theta[6] / theta[5] * first, theta[6] * sqrt(1 - rho^2));
  theta ~ priors(code, a, b);
  target += (lkj - 1) * log1m(rho^2);
}
