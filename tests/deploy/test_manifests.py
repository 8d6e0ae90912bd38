"""What can be known of the manifests without a Docker engine or Kubernetes."""

import re
import subprocess

import jsonschema
import kubernetes_validate
import pytest
import yaml

from daskcluster.engine.scheduler import ALLOCATOR
from tests.deploy.manifests import DEPLOY, MANUAL, compose_config, kubernetes, pods_of, program
from tests.deploy.processes import ROOT

KUBERNETES = "1.37"


def closed(schema):
    """Return the schema with unknown keys forbidden at every level."""
    schema = dict(schema)
    if "properties" in schema:
        schema["properties"] = {key: closed(part) for key, part in schema["properties"].items()}
        schema.setdefault("additionalProperties", False)
    if "items" in schema:
        schema["items"] = closed(schema["items"])
    return schema


def test_the_dask_job_fits_the_operators_schema():
    path = ROOT.parent / "shared/schemas/daskjob-crd.yaml"
    if not path.exists():
        pytest.skip("the operator's schema is not in ../shared/schemas")
    definition = yaml.load(path.read_text(), yaml.CSafeLoader)["spec"]
    version, (job,) = definition["versions"][0], kubernetes("daskjob.yaml")
    assert job.pop("apiVersion") == f"{definition['group']}/{version['name']}"
    assert job.pop("kind") == definition["names"]["kind"]
    del job["metadata"]  # Kubernetes itself defines these three.
    validator = jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]))
    validator.validate(job)
    pods_of(job)["worker"]["containers"][0]["argz"] = []
    assert not validator.is_valid(job)


def test_everything_else_fits_the_schemas_of_kubernetes():
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
        for name, spec in pods_of(*kubernetes("daskjob.yaml")).items()
    ]
    for resource in [*pods, *kubernetes("nightly.yaml"), *kubernetes("network-policy.yaml")]:
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)
    pods[0]["spec"]["restartPolicey"] = "Never"
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(pods[0], KUBERNETES, strict=True)


def test_the_schedule_the_policy_and_the_service_mean_the_same_job():
    words = [program("kubectl"), "kustomize", DEPLOY / "kubernetes"]
    printed = subprocess.run(words, capture_output=True, check=True).stdout
    built = {resource["kind"]: resource for resource in yaml.safe_load_all(printed)}
    pod = built["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert pod["volumes"][0]["configMap"]["name"] == built["ConfigMap"]["metadata"]["name"]
    job = yaml.safe_load(built["ConfigMap"]["data"]["daskjob.yaml"])
    name = job["metadata"]["name"]
    assert set(re.findall(r"daskjob/([\w-]+)", printed.decode())) == {name}
    own = {"matchLabels": {"dask.org/cluster-name": name}}
    policy = built["NetworkPolicy"]["spec"]
    assert (policy["podSelector"], policy["ingress"]) == (own, [{"from": [{"podSelector": own}]}])
    service = job["spec"]["cluster"]["spec"]["scheduler"]["service"]
    assert (service["type"], service["selector"]["dask.org/cluster-name"]) == ("ClusterIP", name)
    assert pods_of(job)["job"]["restartPolicy"] == "Never"


def test_compose_accepts_its_file_and_publishes_no_port(tmp_path):
    services = compose_config()
    assert set(services) == {"scheduler", "worker", "job"}
    assert not any({"ports", "network_mode"} & set(service) for service in services.values())
    misspelt = tmp_path / "compose.yaml"
    misspelt.write_text((DEPLOY / "compose.yaml").read_text().replace("mem_limit", "mem_limmit"))
    with pytest.raises(subprocess.CalledProcessError):
        compose_config(misspelt)


def test_every_container_mounts_the_tls_key():
    for service in compose_config().values():
        mounts = {volume["target"]: volume.get("source") for volume in service["volumes"]}
        assert mounts["/etc/dask-tls"] == "/srv/tls"
    (job,) = kubernetes("daskjob.yaml")
    for role, pod in pods_of(job).items():
        (container,) = pod["containers"]
        mounts = {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}
        (volume,) = (one for one in pod["volumes"] if one["name"] == mounts["/etc/dask-tls"])
        assert f"create secret tls {volume['secret']['secretName']} " in MANUAL
        service_address = f"tls://{job['metadata']['name']}-scheduler:8786"
        assert role == "scheduler" or service_address in " ".join(container["args"])


def test_the_image_is_not_root_and_is_sent_what_it_copies():
    text = (DEPLOY / "Dockerfile").read_text()
    assert int(re.findall(r"^USER (\d+)", text, re.MULTILINE)[-1]) > 0
    sources = " ".join(re.findall(r"^COPY (.*) \S+$", text, re.MULTILINE)).split()
    sent = re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert sorted(sources) == sorted(sent)
    assert all((ROOT / source).exists() for source in sources)


def test_the_image_sets_the_allocator_as_a_local_cluster_does():
    words = (DEPLOY / "Dockerfile").read_text().split()
    assert {f"{name}={value}" for name, value in ALLOCATOR.items()} <= set(words)
