# brms's side of the job with a family tree: `Rscript brms.R JOB`, after `python jobs.py export JOB`.
# brms writes the Stan program and its data, and CmdStan runs them. Only the sampling is timed.
job <- commandArgs(trailingOnly = TRUE)[1]
formula <- as.formula(readLines(paste0(job, ".txt")))
data <- read.csv(paste0(job, ".csv"))
tree <- list(R = as.matrix(read.csv("tree.csv", row.names = 1, check.names = FALSE)))
program <- cmdstanr::write_stan_file(brms::stancode(formula, data, data2 = tree))
model <- cmdstanr::cmdstan_model(program)
inputs <- unclass(brms::standata(formula, data, data2 = tree))
fit <- model$sample(inputs, seed = 1, chains = 4, parallel_chains = 2, refresh = 0)
ess <- min(fit$summary(c("Intercept", "b", "sigma", "sd_1", "r_1_1"))$ess_bulk)
cat(sprintf('\n{"ess": %f, "fit": %f}\n', ess, fit$time()$total))
