use super::*;

/// A front that does `fault` to each request for aggregated discovery.
fn unaggregated(request: &Request, fault: Fault) -> Fault {
    if request.accept.contains("apidiscovery") { fault } else { Fault::Pass }
}

#[test]
fn without_aggregated_discovery_each_group_is_asked_and_one_that_fails_is_not_gone() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("a", "{}"), &deployment("web", "web:1")]);
    let proxy = Proxy::passing(&sandbox);
    let run = |line: &str| sandbox.stack(&format!("{line} {}", proxy.flag()));
    for fault in [Fault::DropAccept, Fault::NotAcceptable] {
        // A group that the stack does not use may be down.
        proxy.start_over(
            move |it| if it.path == "/apis/policy/v1" { Fault::Unavailable } else { unaggregated(it, fault) },
        );
        run("plan --detailed-exitcode").success();
        assert_eq!(["/apis/apps/v1", "/apis/policy/v1"].map(|path| proxy.count(|it| it.path == path)), [1, 3]);
    }
    proxy.start_over(|it| unaggregated(it, Fault::DropAccept));
    sandbox.kubectl(&format!("get deploy web -n $NAME {}", proxy.flag()));

    sandbox.declare(&[&config_map("a", "{}")]);
    let state = sandbox.read(sandbox.state_file());
    for fault in [Fault::Unavailable, Fault::NotFound, Fault::Forbidden] {
        proxy
            .start_over(move |it| if it.path == "/apis/apps/v1" { fault } else { unaggregated(it, Fault::DropAccept) });
        let refused = run("apply --yes").code(1);
        assert!(refused.to_string().contains("the server of apps/v1 is unavailable"), "{refused}");
        assert_eq!(sandbox.read(sandbox.state_file()), state);
    }
    proxy.start_over(|it| unaggregated(it, Fault::DropAccept));
    run("apply --yes").success();
    assert!(sandbox.live("deploy/web").is_none());
}
